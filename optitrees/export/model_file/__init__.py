"""The JSON file that `save` writes and `load` reads, as docs/model-format.md describes it."""

from optitrees.export.model_file.document import Saved, from_json, to_json

__all__ = ["Saved", "from_json", "to_json"]
