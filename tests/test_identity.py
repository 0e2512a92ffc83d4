"""Telling one build of TVM from another."""

from dataclasses import replace

from harness.identity import Identity


def test_a_changed_library_is_another_build_unless_a_tool_keeps_breakpoints_in_it(worker, tmp_path):
    library = tmp_path / "libtvm.so"
    plain = replace(worker.build, path=str(tmp_path), library=str(library))
    measured = replace(plain, has_foreign_breakpoints=True)
    library.write_bytes(b"\xcc\xcc")
    before = Identity.of(plain), Identity.of(measured)
    library.write_bytes(b"\xcc\x90")
    assert Identity.of(plain).digest != before[0].digest
    assert Identity.of(measured) == before[1]
    (tmp_path / "relay.py").touch()
    assert Identity.of(measured).digest != before[1].digest
