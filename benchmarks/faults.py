"""Thirty kinds of fault, each in two unrelated places: (module, source, faulty text, fixed text, the test's body)."""

# ruff: noqa: E501
# fmt: off
PYTHON = {
    "missing key": (
        ("contact", "def email_of(user):\n    return user['email']", "user['email']", "user.get('email')", "assert email_of({}) is None"),
        ("shipping", "def zone(parcel):\n    return parcel['zone']", "parcel['zone']", "parcel.get('zone')", "assert zone({'kg': 2}) is None"),
    ),
    "naive datetime": (
        ("licence", "from datetime import *\ndef lapsed(end):\n    return end < datetime.now()", "now()", "now(UTC)", "assert lapsed(datetime(2020, 1, 1, tzinfo=UTC))"),
        ("auction", "from datetime import *\ndef is_open(start):\n    return datetime.today() >= start", "today()", "now(UTC)", "assert is_open(datetime(2001, 5, 5, tzinfo=UTC))"),
    ),
    "float equality": (
        ("basket", "def total(prices):\n    return sum(prices)", "sum(prices)", "round(sum(prices), 2)", "assert total([0.1, 0.2]) == 0.3"),
        ("recipe", "def scale(grams, n):\n    return grams * n", "grams * n", "round(grams * n, 3)", "assert scale(1.1, 3) == 3.3"),
    ),
    "empty division": (
        ("grades", "def mean(marks):\n    return sum(marks) / len(marks)", "len(marks)", "max(1, len(marks))", "assert mean([]) == 0"),
        ("funnel", "def rate(won, seen):\n    return won / seen", "won / seen", "won / seen if seen else 0", "assert rate(0, 0) == 0"),
    ),
    "no match": (
        ("ticket", "import re\ndef number(s):\n    return re.match(r'\\d+', s).group()", "re.match", "re.search", "assert number('no 12') == '12'"),
        ("hashtag", "import re\ndef tag(post):\n    return re.match(r'#(\\w+)', post).groups()", "re.match", "re.search", "assert tag('a #b') == ('b',)"),
    ),
    "mutable default": (
        ("audit", "def log(event, seen=[]):\n    seen.append(event)\n    return seen", "seen=[]):", "seen=None):\n    seen = seen or []", "log('a')\n    assert log('b') == ['b']"),
        ("route", "def via(stop, path=[]):\n    path += [stop]\n    return path", "path=[]):", "path=None):\n    path = path or []", "via(1), via(2)\n    assert via(3) == [3]"),
    ),
    "missing await": (
        ("stock", "import asyncio\nasync def load():\n    return {'n': 1}\nasync def level():\n    return load()['n']", "load()['n']", "(await load())['n']", "assert asyncio.run(level()) == 1"),
        ("inbox", "import asyncio\nasync def fetch():\n    return ['hi']\nasync def first():\n    mail = fetch()\n    return mail[0]", "= fetch()", "= await fetch()", "assert asyncio.run(first()) == 'hi'"),
    ),
    "not serialisable": (
        ("invoice", "import json, decimal\ndef dump(x):\n    return json.dumps(x)", "dumps(x)", "dumps(x, default=str)", "assert dump([decimal.Decimal(1)])"),
        ("journal", "import json, datetime\ndef line(entry):\n    return json.dumps(entry)", "dumps(entry)", "dumps(entry, default=str)", "assert line({'on': datetime.date.min})"),
    ),
    "bytes for text": (
        ("digest", "import hashlib\ndef etag(body):\n    return hashlib.md5(body).hexdigest()", "md5(body)", "md5(body.encode())", "assert etag('page')"),
        ("avatar", "from hashlib import sha256\ndef slug(mail):\n    return sha256(mail).digest()", "sha256(mail)", "sha256(mail.encode())", "assert slug('a@b.c')"),
    ),
    "changed while iterating": (
        ("cache", "def evict(d):\n    for k in d:\n        del d[k]", "in d:", "in list(d):", "evict({1: 1, 2: 2})"),
        ("rooms", "def free(booked):\n    for room, n in booked.items():\n        booked.pop(room)", "booked.items()", "list(booked.items())", "free({'a': 0, 'b': 0})"),
    ),
    "off by one": (
        ("stay", "def days(first, last):\n    return last - first", "last - first", "last - first + 1", "assert days(3, 9) == 7"),
        ("pager", "def shown(start, end):\n    return len(range(start, end))", "range(start, end)", "range(start, end + 1)", "assert shown(11, 30) == 20"),
    ),
    "forgot return": (
        ("tax", "def gross(net):\n    net * 2", "    net * 2", "    return net * 2", "assert gross(5) == 10"),
        ("greeting", "def hello(name):\n    f'Hi {name}'", "    f'Hi", "    return f'Hi", "assert hello('Jo') == 'Hi Jo'"),
    ),
    "unparsed number": (
        ("survey", "def age(text):\n    return int(text)", "int(text)", "int(float(text))", "assert age('31.0') == 31"),
        ("meter", "def reading(cell):\n    return int(cell) + 0", "int(cell)", "int(float(cell))", "assert reading('1e3') == 1000"),
    ),
    "wrong encoding": (
        ("names", "def read(raw):\n    return raw.decode('ascii')", "'ascii'", "'utf-8'", "assert read('Zoë'.encode())"),
        ("menu", "def dish(data):\n    return str(data, 'ascii').title()", "'ascii'", "'utf-8'", "assert dish('soufflé'.encode())"),
    ),
    "unordered result": (
        ("ranking", "def top(scores):\n    return list(scores)", "list(scores)", "sorted(scores)", "assert top([3, 1, 2]) == [1, 2, 3]"),
        ("labels", "def listed(found):\n    return [*found]", "[*found]", "sorted(found)", "assert listed({'b': 1, 'a': 1}) == ['a', 'b']"),
    ),
    "missing import": (
        ("circle", "def area(r):\n    return math.pi * r * r", "def area", "import math\ndef area", "assert area(1) > 3"),
        ("config", "def parse(text):\n    return json.loads(text)", "def parse", "import json\ndef parse", "assert parse('1') == 1"),
    ),
    "past the end": (
        ("queue_", "def newest(jobs):\n    return jobs[len(jobs)]", "jobs[len(jobs)]", "jobs[-1]", "assert newest([1]) == 1"),
        ("surname", "def last(name):\n    return name.split()[1]", "[1]", "[-1]", "assert last('Cher') == 'Cher'"),
    ),
    "no validation": (
        ("account", "def withdraw(n):\n    return n", "    return n", "    if n < 0:\n        raise ValueError(n)\n    return n", "with pytest.raises(ValueError):\n        withdraw(-1)"),
        ("seat", "def book(row):\n    return [row]", "    return [row]", "    if not row:\n        raise LookupError(row)\n    return [row]", "with pytest.raises(LookupError):\n        book('')"),
    ),
}

JAVASCRIPT = {
    "undefined property": (
        ("profile", "exports.city = (user) => user.address.city;", "address.city", "address?.city", "expect(m.city({})).toBeUndefined();"),
        ("order", "exports.count = (cart) => cart.lines.length;", "lines.length", "lines?.length", "expect(m.count({ id: 4 })).toBeUndefined();"),
    ),
    "promise not awaited": (
        ("rates", "const get = async () => 2;\nexports.both = async () => ({ a: get() }).a + 1;", "a: get()", "a: await get()", "expect(await m.both()).toBe(3);"),
        ("title", "const load = async () => 'x';\nexports.head = async () => `${load()}!`;", "${load()}", "${await load()}", "expect(await m.head()).toBe('x!');"),
    ),
    "sorted as text": (
        ("scores", "exports.rank = (xs) => xs.sort();", "sort()", "sort((a, b) => a - b)", "expect(m.rank([10, 9, 1])).toEqual([1, 9, 10]);"),
        ("sizes", "exports.order = (s) => [...s].sort();", "sort()", "sort((x, y) => x - y)", "expect(m.order([200, 30])).toEqual([30, 200]);"),
    ),
    "text for number": (
        ("port", "exports.port = (env) => env.PORT;", "env.PORT", "Number(env.PORT)", "expect(m.port({ PORT: '80' })).toBe(80);"),
        ("paging", "exports.page = (q) => q.get('p');", "q.get('p')", "Number(q.get('p'))", "expect(m.page(new URLSearchParams('p=3'))).toBe(3);"),
    ),
    "not a number": (
        ("tips", "exports.sum = (bill) => bill.net + bill.tip;", "bill.tip;", "(bill.tip ?? 0);", "expect(m.sum({ net: 5 })).toBe(5);"),
        ("boxes", "exports.weight = (b) => b.kg * b.count;", "b.count", "(b.count ?? 1)", "expect(m.weight({ kg: 7 })).toBe(7);"),
    ),
    "not an array": (
        ("tags", "exports.upper = (set) => set.map((t) => t.toUpperCase());", "set.map", "[...set].map", "expect(m.upper(new Set(['a']))).toEqual(['A']);"),
        ("users", "exports.active = (byId) => byId.filter((u) => u.on);", "byId.filter", "Object.values(byId).filter", "expect(m.active({ 1: { on: 0 } })).toEqual([]);"),
    ),
    "constant assigned": (
        ("counter", "exports.next = () => { const n = 0; n += 1; return n; };", "const n", "let n", "expect(m.next()).toBe(1);"),
        ("slug", "exports.slug = (t) => { const s = t; s = s.trim(); return s; };", "const s", "let s", "expect(m.slug(' a')).toBe('a');"),
    ),
    "empty JSON": (
        ("session", "exports.read = (raw) => JSON.parse(raw);", "parse(raw)", "parse(raw || '{}')", "expect(m.read('')).toEqual({});"),
        ("reply", "exports.body = (res) => JSON.parse(res.text);", "res.text", "res.text || 'null'", "expect(m.body({ text: '' })).toBeNull();"),
    ),
    "empty reduce": (
        ("votes", "exports.total = (v) => v.reduce((a, b) => a + b);", "a + b)", "a + b, 0)", "expect(m.total([])).toBe(0);"),
        ("odds", "exports.joint = (ps) => ps.reduce((p, q) => p * q);", "p * q)", "p * q, 1)", "expect(m.joint([])).toBe(1);"),
    ),
    "wrong path": (
        ("mailer", "const path = require('./path');\nexports.ok = () => !!path;", "./path", "node:path", "expect(m.ok()).toBe(true);"),
        ("backup", "const fs = require('../fs');\nexports.ready = () => !!fs;", "../fs", "node:fs", "expect(m.ready()).toBe(true);"),
    ),
    "endless recursion": (
        ("tree", "const depth = (n) => 1 + depth(n?.up);\nexports.depth = depth;", "1 + depth(n?.up)", "(n ? 1 + depth(n.up) : 0)", "expect(m.depth({})).toBe(1);"),
        ("power", "const pow = (b, e) => b * pow(b, e - 1);\nexports.pow = pow;", "b * pow(b, e - 1)", "(e ? b * pow(b, e - 1) : 1)", "expect(m.pow(2, 3)).toBe(8);"),
    ),
    "letter case": (
        ("login", "exports.key = (mail) => mail.trim();", "trim()", "trim().toLowerCase()", "expect(m.key('Al@X.io')).toBe('al@x.io');"),
        ("colour", "exports.hex = (c) => `#${c}`;", "${c}", "${c.toLowerCase()}", "expect(m.hex('FFAA00')).toBe('#ffaa00');"),
    ),
}
