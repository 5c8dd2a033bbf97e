"""From a log to its excerpt, signature and cause.

1. The log is cleaned to what a terminal would show. Before its last 2 MB, only passages around errors are kept.
2. The runner's own markers locate the failed steps. Echoed scripts, passing steps and clean-up count for little.
3. A kind of error that would fill the excerpt is shown twice, with a count of the rest.
4. Lines are scored by wording and red colour, and again by form: rarity, place, indentation and `file:line`.
5. The best lines grow into passages until the budget is spent.
"""
