"""`wasmop ui`, in the background."""

import re

from testbed.access import Access
from testbed.bed import Testbed
from testbed.workspace import Argument


class Ui:
    """A running `wasmop ui`."""

    def __init__(self, testbed: Testbed, access: Access, *flags: Argument) -> None:
        self.process = testbed.spawn("wasmop", "ui", *flags, env={"KUBECONFIG": access.kubeconfig})
        self.origin = self.process.wait_until(self.url, "its address").partition("/#")[0]

    def url(self) -> str | None:
        """The address that has not been used."""
        printed: list[str] = re.findall(r"^(http://\S+)\n", self.process.output(), re.MULTILINE)
        return printed[-1] if printed else None
