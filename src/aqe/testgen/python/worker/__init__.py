"""The part of the generator that runs in the user's interpreter.

It needs Python 3.10 and its standard library only, and is loaded under the name `aqe_worker` (see `boot.py`), so
imports inside it are relative and it imports nothing else of `aqe`.
"""
