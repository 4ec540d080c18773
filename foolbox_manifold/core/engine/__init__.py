"""All the bookkeeping of a search: batches, bounds, budgets, best points and their confirmation."""

from .domain import Domain
from .driver import Oracle, Outcome, Task
from .plan import Plan
from .search import outcomes, search

__all__ = ["Domain", "Oracle", "Outcome", "Plan", "Task", "outcomes", "search"]
