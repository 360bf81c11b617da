# lit defines `config` and `lit_config`.
# ruff: noqa: F821
from pathlib import Path

folder = Path(__file__).parent
config.test_source_root = str(folder)
lit_config.load_config(config, str(folder.parent / "plugin/lit.cfg.py"))
