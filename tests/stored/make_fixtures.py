"""Pickle every case with the fasteval that is on the path, beside the numbers that it gives.

    PYTHONPATH=CHECKOUT python tests/stored/make_fixtures.py tests/stored/version1.zip

`version1.zip` comes from commit 6fb5fc4. It stands for users' files, so it is never made with later
code.
"""

import json
import pickle
import sys
import zipfile

from cases import IN_VERSION_1, made, numbers, resampled_numbers

with zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED) as archive:
    for name in IN_VERSION_1:
        result = made(name)
        archive.writestr(f"{name}.pickle", pickle.dumps(result, protocol=4))
        expected = {"numbers": numbers(result), "resampled": resampled_numbers(result)}
        archive.writestr(f"{name}.json", json.dumps(expected))
