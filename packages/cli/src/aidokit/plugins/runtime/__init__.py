"""The runtime of a built plugin.

It uses only the standard library of Python 3.9 or later. A build includes these modules, their
imports, and the target's dialect.
"""
