"""The alternatives to a triage rule.

A floor on sensitivity ties a rule's leaves together, so these rules are listed one by one and not
built as a graph. `lists` and `trees` find all of them where that is cheap, and `nearby` finds some.
"""
