"""Print each size in a profile with the name of its pool, in the order of the sizes."""

import json
import sys
from pathlib import Path

pools = json.loads(Path(sys.argv[1]).read_text())["pools"]
for size, name in sorted({(size, pool["name"]) for pool in pools for size in pool["sizes"]}):
    print(f"{size} '{name}'")
