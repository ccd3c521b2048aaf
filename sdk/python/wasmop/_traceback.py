"""An exception in one line."""

from traceback import walk_tb


def explain(error: BaseException, project: str) -> str:
    """Its type and message, after the innermost line that is in the folder `project`."""
    places = [
        f"{frame.f_code.co_filename.removeprefix(project)}:{line}: "
        for frame, line in walk_tb(error.__traceback__)
        if frame.f_code.co_filename.startswith(project)
    ]
    message = "".join(places[-1:]) + ": ".join(filter(None, [type(error).__name__, str(error)]))
    if isinstance(error, ModuleNotFoundError):
        message += "; import it at the top of plugin.py, so that the build includes it"
    return message
