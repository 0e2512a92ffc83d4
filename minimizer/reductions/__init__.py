"""The reductions, in the order in which they are tried."""

from minimizer.driver import Reduction
from minimizer.reductions import (
    attributes,
    config,
    datatypes,
    devices,
    graph,
    patterns,
    preamble,
    structure,
    tensors,
    values,
)

# These only take parts away, so a fault that is left was in the original.
LARGE_CUTS = (
    Reduction(structure.drop_unused, changes_types=False),
    Reduction(graph.keep_outputs, changes_types=False),
    # Each test costs in proportion to the calls left, so the largest cuts come first.
    Reduction(graph.keep_window, changes_types=False),
)
GRAPH = (
    *LARGE_CUTS,
    Reduction(config.drop_steps),
    Reduction(devices.plainer_device, changes_types=False),
    Reduction(preamble.drop_definitions, changes_types=False),
    Reduction(structure.promote),
    Reduction(structure.inline),
    Reduction(graph.drop_calls, changes_types=False),
    Reduction(graph.bypass_regions, changes_types=False),
    Reduction(structure.replace_by_part),
    Reduction(structure.drop_fields),
    Reduction(datatypes.plainer_patterns),
    Reduction(datatypes.drop_constructors),
    Reduction(datatypes.drop_constructor_fields),
)

SIZES = (Reduction(tensors.drop_axes), Reduction(tensors.shrink_dimensions))
DETAILS = (
    Reduction(config.simplify),
    Reduction(config.drop_options),
    Reduction(config.drop_absent_operators, changes_types=False),
    Reduction(patterns.loosen, changes_types=False),
    Reduction(devices.plainer_moves, changes_types=False),
    Reduction(attributes.plainer_sizes),
    Reduction(attributes.use_python_api),
    Reduction(values.constants_to_inputs),
    Reduction(graph.plainer_operators),
    Reduction(graph.share_operands),
    Reduction(attributes.drop),
    Reduction(tensors.make_static),
    Reduction(tensors.fill_empty),
    Reduction(tensors.plainer_dtypes),
    *SIZES,
    Reduction(attributes.shrink),
    # Values come late, since a plain value can hide a fault from every later change of shape.
    Reduction(values.plainer_values, changes_types=False),
    Reduction(values.neutral_names, changes_types=False),
)
