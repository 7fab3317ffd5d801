import os
import subprocess
import sys
from pathlib import Path

MODEL_TESTS = Path(__file__).parent.parent / "models"


def test_compiled_loops_are_correct_on_generic_processor(tmp_path):
    environment = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    test_ids = [
        f"{MODEL_TESTS / 'grnn/test_regressor.py'}::test_tile_skipping_matches_reference",
        f"{MODEL_TESTS / 'mlp/test_network.py'}::test_outputs_match_reference",
    ]
    process = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *test_ids],
        env=os.environ | environment,
        capture_output=True,
        timeout=500,
    )
    assert process.returncode == 0, process.stdout.decode()
