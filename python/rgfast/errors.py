"""The exceptions that rgfast raises."""


class RgfastError(Exception):
    """The base class of every exception that rgfast raises. The message gives the cause and a remedy."""


class InputError(RgfastError):
    """The data, a file or an argument is invalid or ambiguous."""


class IdentificationError(RgfastError):
    """The input is valid, but does not identify the requested model, scale or statistic."""


class ResourceLimitError(RgfastError):
    """The job exceeds a documented size limit, or the available memory."""


class MemoryLimitError(ResourceLimitError, MemoryError):
    """This machine lacks the memory or threads for the job, which may succeed elsewhere or later."""


class InvalidScoreError(InputError):
    """Raised by the core with the row index, column index and value, for its caller to name the cell."""
