# ast-grep rules for JavaScript and TypeScript. No message quotes the code.
utils:
  value:  # Anything but text that is written out in full.
    any:
      - {kind: identifier}
      - {kind: member_expression}
      - {kind: subscript_expression}
      - {kind: call_expression}
      - {kind: await_expression}
      - {matches: built-text}
  built-text:
    any:
      - {kind: template_string, has: {kind: template_substitution}}
      - {kind: binary_expression, has: {stopBy: end, kind: identifier}}

rules:
  - id: invalid-syntax
    message: This cannot be parsed.
    rule: {kind: ERROR}

  - id: code-injection
    message: Text is run as code. Parse it as data, or look the function up by name.
    rule:
      kind: arguments
      any:
        - follows: {regex: '^((window|global|globalThis)\.)?(eval|Function)$|^vm\.runIn\w+Context$'}
          has: {matches: value}
        - follows: {regex: '^(window\.)?set(Timeout|Interval)$'}
          has: {nthChild: 1, matches: built-text}

  - id: command-injection
    message: A shell gets a command built from values. Use execFile or spawn, with a list of arguments.
    rule:
      kind: arguments
      any:
        - follows: {regex: '^((cp|child_?[pP]rocess|shell|require\(.*\))\.)?exec$|\bexec(Sync|Async)$'}
          has: {nthChild: 1, matches: built-text}
        - follows: {regex: '\b(spawn|execFile)(Sync)?$'}
          has: {kind: object, has: {regex: '^shell\s*:\s*true$'}}

  - id: sql-injection
    message: SQL is built from values. Pass them as parameters.
    rule:
      kind: arguments
      follows: {regex: '\.(query|execute|exec|raw|run|all|get|prepare|\$(query|execute)RawUnsafe)$'}
      has:
        nthChild: 1
        matches: built-text
        regex: '(?is)^.\s*(select\s.*\bfrom|insert\s+into|update\s.*\bset|delete\s+from)\b'

  - id: unescaped-html
    message: A value is put into the page as HTML. Set textContent, or sanitise it first.
    rule:
      not: {regex: '(?i)saniti[sz]e|escape'}
      any:
        - kind: pair
          regex: '^__html\s*:'
          has: {field: value, matches: value}
        - any: [{kind: assignment_expression}, {kind: augmented_assignment_expression}]
          all: [{has: {field: left, regex: '\.(inner|outer)HTML$'}}, {has: {field: right, matches: value}}]
        - kind: arguments
          follows: {regex: '^document\.write(ln)?$'}
          has: {matches: value}

  - id: tls-unverified
    message: Certificates are not checked, so anyone on the network can pose as the server.
    rule:
      any:
        - {kind: pair, regex: '^rejectUnauthorized\s*:\s*false$'}
        - {kind: assignment_expression, regex: 'NODE_TLS_REJECT_UNAUTHORIZED\W*=\s*\W?0\W?$'}

  - id: weak-hash
    message: MD5 and SHA-1 are broken. Use SHA-256, or scrypt for a password.
    rule:
      kind: arguments
      follows: {regex: '\bcreateHash$'}
      regex: '(?i)^\(\W(md5|sha-?1)\W'
