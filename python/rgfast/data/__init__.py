"""Response data, response times and flags, and their file readers."""

from rgfast.data.flags import Flags
from rgfast.data.log.reader import read
from rgfast.data.responses import ResponseData

__all__ = ["Flags", "ResponseData", "read"]
