"""A campaign's findings as JUnit XML: the new ones fail, the fixed ones pass, and the others are skipped."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from fuzzer.triage import Entry

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(entries: Sequence[Entry]) -> bytes:
    suite = ElementTree.Element("testsuite", name="relayfuzz")
    # A suite with no test counts as broken in some CI systems.
    ElementTree.SubElement(suite, "testcase", classname="relayfuzz", name="campaign")
    for entry in entries:
        title = _NOT_XML.sub("?", entry.title)
        case = ElementTree.SubElement(
            suite, "testcase", classname=f"relayfuzz.{entry.summary['kind']}", name=entry.id
        )
        if entry.alarms:
            ElementTree.SubElement(case, "failure", message=title).text = f"See findings/{entry.id}/report.md"
        elif not entry.summary["fixed"]:
            ElementTree.SubElement(
                case, "skipped", message=f"{_NOT_XML.sub('?', str(entry.mark or 'known'))}: {title}"
            )
    for name, path in (("tests", "testcase"), ("failures", "*/failure"), ("skipped", "*/skipped")):
        suite.set(name, str(len(suite.findall(path))))
    ElementTree.indent(suite)
    return ElementTree.tostring(suite, encoding="utf-8", xml_declaration=True)
