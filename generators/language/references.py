"""References. Each read and each write is the value of a `let`, since nothing else orders effects."""

from generators.language.builder import Builder, Construct, fold_step


class _Effects:
    """A run of `let`s on cells that hold tensors like `x`."""

    def __init__(self, b: Builder, x: int) -> None:
        self.b, self.x = b, x
        self.bindings: list[tuple[int, int]] = []

    def bind(self, value: int) -> int:
        self.bindings.append((self.b.var(self.b.type(value), self.b.choices.chance(0.5)), value))
        return self.bindings[-1][0]

    def hold(self, value: int) -> int:
        """Like `bind`, for a tensor that later calls may use."""
        return self.b.assume(self.bind(value), self.x)

    def update(self, cell: int) -> None:
        self.bind(self.b.write(cell, self.b.step(self.hold(self.b.read(cell)))))

    def update_if(self, cell: int) -> None:
        b, old = self.b, self.hold(self.b.read(cell))
        self.bind(b.if_(b.condition(old), b.write(cell, self.hold(b.step(old))), b.pack()))

    def update_in_closure(self, cell: int) -> None:
        inner = _Effects(self.b.inner(), self.x)
        param, old = inner.b.variable(self.x), inner.hold(self.b.read(cell))
        inner.bind(self.b.write(cell, fold_step(inner.b, old, param)))
        name = self.bind(self.b.function([param], inner.around(old)))
        for _ in range(self.b.choices.integer(1, 2)):
            self.hold(self.b.apply(name, self.x))

    def update_in_global(self, cell: int) -> None:
        inner = _Effects(self.b.apart(), self.x)
        param = self.b.var(self.b.type(cell))
        inner.update(param)
        self.bind(self.b.apply(self.b.define(self.b.function([param], inner.around(self.b.pack()))), cell))

    def around(self, body: int) -> int:
        return self.b.let(self.bindings, body)


def _references(b: Builder, x: int) -> int:
    effects = _Effects(b, x)
    cells = [effects.bind(b.new_reference(x))]
    if b.choices.chance(0.4):
        # A second cell, which may start from the same value, or else a second name for the first.
        cells.append(effects.bind(cells[0] if b.choices.chance(0.4) else b.new_reference(x)))
    before = [effects.hold(b.read(cells[0]))] if b.choices.chance(0.3) else []
    actions = {effects.update: 3, effects.update_if: 2, effects.update_in_closure: 2}
    for _ in range(b.choices.integer(1, 2)):
        b.choices.weighted(actions | {effects.update_in_global: 1})(b.choices.pick(cells))
    results = [*before, *(effects.hold(b.read(cell)) for cell in cells)]
    return effects.around(b.pack(*results) if len(results) > 1 else results[0])


CONSTRUCTS = [Construct(_references, ("DeadCodeElimination", "PartialEvaluate"), weight=2)]
