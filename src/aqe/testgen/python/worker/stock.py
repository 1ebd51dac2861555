"""Ready-made values of the standard library's types. The search varies the numbers and text inside them."""

SCOPE = """
import argparse, collections, io, ipaddress, logging, re, sqlite3, threading
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from uuid import UUID
"""

# Dates lie around `clock.NOW`, so that code which compares with the present takes each way.
VALUES = {
    "datetime:datetime": [
        "datetime(2024, 6, 15, 12, 0, 0)",
        "datetime(2024, 6, 14, 9, 30, 0)",
        "datetime(2024, 6, 16, 12, 0, 0)",
        "datetime(2020, 1, 31)",
        "datetime(2030, 12, 1)",
        "datetime(2024, 6, 15, 12, 0, 0, tzinfo=timezone.utc)",
        "datetime(2020, 1, 31, tzinfo=timezone(timedelta(hours=2)))",
    ],
    "datetime:date": [
        "date(2024, 6, 15)",
        "date(2024, 6, 14)",
        "date(2024, 6, 16)",
        "date(2000, 2, 29)",
        "date(2030, 12, 1)",
    ],
    "datetime:time": ["time(9, 30)", "time(0, 0, 1)", "time(23, 59, 59)"],
    "datetime:timedelta": [
        *(f"timedelta({unit}=1)" for unit in ("seconds", "minutes", "hours", "days", "milliseconds", "microseconds")),
        "timedelta(days=400, seconds=30)",
        "timedelta(days=-2)",
        "timedelta(seconds=0)",
    ],
    "datetime:tzinfo": ["timezone.utc", "timezone(timedelta(hours=2))"],
    "datetime:timezone": ["timezone.utc", "timezone(timedelta(hours=-5))"],
    "decimal:Decimal": ["Decimal('10')", "Decimal('19.99')", "Decimal('0')", "Decimal('-1')", "Decimal('0.5')"],
    "fractions:Fraction": ["Fraction(1, 2)", "Fraction(7, 3)"],
    "uuid:UUID": ["UUID(int=1)", "UUID(int=2)"],
    "re:Pattern": ["re.compile('a')", "re.compile('[0-9]+')", "re.compile('(.)(.*)')"],
    "_io:StringIO": ["io.StringIO('')", "io.StringIO('a,b\\n1,2\\n')", "io.StringIO('text')"],
    "_io:BytesIO": ["io.BytesIO(b'')", "io.BytesIO(b'one\\ntwo\\n')"],
    "sqlite3:Connection": ["sqlite3.connect(':memory:')"],
    "logging:Logger": ["logging.getLogger('test')"],
    "ipaddress:IPv4Address": ["ipaddress.IPv4Address('192.0.2.1')"],
    "ipaddress:IPv6Address": ["ipaddress.IPv6Address('2001:db8::1')"],
    "threading:Event": ["threading.Event()"],
    "collections:deque": ["collections.deque([1, 2])"],
    "builtins:slice": ["slice(0, 1)", "slice(1, None)", "slice(None, 2)", "slice(None, None, -1)", "slice(0, 3, 2)"],
    "builtins:range": ["range(3)", "range(1, 10, 2)"],
    "builtins:complex": ["complex(1, 2)"],
    "builtins:bytearray": ["bytearray(b'ab')"],
    "builtins:type": ["int", "str", "dict", "list", "float", "ValueError"],
    "builtins:Exception": ["ValueError('failed')", "KeyError('key')", "RuntimeError()"],
    # The engine asks for these by name.
    "any": ["object()"],
    "function/0": ["lambda: 1", "lambda: None", "list", "dict"],
    "function/1": ["lambda x: x", "str", "bool", "len", "lambda x: x * 2", "lambda x: x > 1", "lambda x: None"],
    "function/2": ["lambda a, b: a + b", "lambda a, b: a == b", "lambda a, b: a", "max"],
    "function": ["lambda *args, **kwargs: args", "lambda *args, **kwargs: True", "lambda *args, **kwargs: None"],
    "special float": ["float('inf')", "float('-inf')", "float('nan')"],
    "long list": ["list(range(100))", "list(range(1000))"],
    "long text": ["'a' * 300"],
    "typing": ["io.StringIO('')"],
    "iterator": ["iter([1, 2, 3])", "iter([])"],
}
