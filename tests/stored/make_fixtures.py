"""Pickle every case with the fasteval that is on the path, beside the numbers that it gives.

    PYTHONPATH=CHECKOUT python tests/stored/make_fixtures.py 2

`version1.zip` comes from commit 6fb5fc4, and `version2.zip` from e81a3ad. `version2-0.3.0.zip` has
what release 0.3.0 added to that version. They stand for users' files, so they are never made with
later code.
"""

import json
import pickle
import sys
import zipfile
from pathlib import Path

from cases import IN_VERSION, made, numbers, resampled_numbers

(version,) = (own for own in IN_VERSION if str(own) == sys.argv[1])
path = Path(__file__).with_name(f"version{version}.zip")
with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
    for name in IN_VERSION[version]:
        result = made(name)
        archive.writestr(f"{name}.pickle", pickle.dumps(result, protocol=4))
        expected = {"numbers": numbers(result), "resampled": resampled_numbers(result)}
        archive.writestr(f"{name}.json", json.dumps(expected))
