"""Turn Cling's profiles and error reports into something that people can read."""


class ReportError(Exception):
    """A problem with the input or the machine, worded for the user."""
