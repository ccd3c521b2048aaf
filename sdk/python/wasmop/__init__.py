"""Write wasmop plugins in Python.

A plugin is a function from a parent to all the objects that the parent should have. Give it to a
`Plugin`, and call that `plugin` in the module `plugin`. Every call runs in a fresh instance, so
keep state in the parent's status or in its children.
"""

from ._admission import Review, User, Verdict, Webhook
from ._context import Action, Child, Context, Outcome
from ._crd import Column, Crd, Scale
from ._failure import Failure, HostError, ToolError
from ._host import Comparison, Discovery, Entry, HttpRequest, HttpResponse, ServedKind, Tree
from ._parent import Parent
from ._plugin import DeclaredAction, DeclaredArgument, Description, Plugin, Rule
from ._references import (
    Cluster,
    GitHubApp,
    SecretName,
    SecretValue,
    Source,
    SourceCredentials,
    SourceProxy,
)
from ._response import Event, Finalization, Health, Json, Object, Response
from ._shapes import Field
from ._version import Conversion, Version

__all__ = [
    "Action",
    "Child",
    "Cluster",
    "Column",
    "Comparison",
    "Context",
    "Conversion",
    "Crd",
    "DeclaredAction",
    "DeclaredArgument",
    "Description",
    "Discovery",
    "Entry",
    "Event",
    "Failure",
    "Field",
    "Finalization",
    "GitHubApp",
    "Health",
    "HostError",
    "HttpRequest",
    "HttpResponse",
    "Json",
    "Object",
    "Outcome",
    "Parent",
    "Plugin",
    "Response",
    "Review",
    "Rule",
    "Scale",
    "SecretName",
    "SecretValue",
    "ServedKind",
    "Source",
    "SourceCredentials",
    "SourceProxy",
    "ToolError",
    "Tree",
    "User",
    "Verdict",
    "Version",
    "Webhook",
]
