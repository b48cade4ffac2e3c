"""The doctor's reading of Office's policies, against a stand-in for the registry."""

from pathlib import Path

import pytest

from minmc_xl.hosts.excel import doctor

GROUP = "Software\\Policies\\Microsoft\\Office\\16.0\\"
CLOUD = GROUP.replace("Office", "Cloud\\Office")
LOCATIONS = r"Common\Security\Trusted Locations"
ONLY_POLICIES = {(GROUP + LOCATIONS, "allow user locations"): 0}
LISTED = GROUP + LOCATIONS + r"\All Applications\Location3"


@pytest.mark.parametrize(
    ("registry", "signed", "blocked"),
    [
        ({}, False, False),
        (ONLY_POLICIES, False, True),
        (ONLY_POLICIES, True, False),
        ({(CLOUD + LOCATIONS, "allow user locations"): 0}, False, True),
        (ONLY_POLICIES | {(CLOUD + LOCATIONS, "allow user locations"): 1}, False, False),
        (ONLY_POLICIES | {(LISTED, "path"): "Excel"}, False, True),
        (ONLY_POLICIES | {(LISTED, "path"): "Excel", (LISTED, "allowsubfolders"): 1}, False, False),
        ({(CLOUD + "Common", "VBAOff"): 1}, True, True),
    ],
)
def test_policies(registry, signed, blocked, monkeypatch):
    monkeypatch.setattr(doctor, "_registry", lambda key, name: registry.get((key, name)))
    assert bool(doctor._check_trust(Path("Excel", "XLSTART"), signed).fix) == blocked
