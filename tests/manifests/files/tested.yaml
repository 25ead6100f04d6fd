version: 1
groups: [finance, sales]

servers:
  box:
    name: Box
    transport: streamable-http
    endpoint: ${BOX_URL}
    auth: {type: bearer, token: "${BOX_TOKEN}"}
    tools:
      read: {readOnly: true}
      wipe: {labels: [Destructive]}
      broken: {enabled: false}
      get.page: {readOnly: true, labels: [web]}
      send: {flow: {targets: [to]}}
  closed: {name: Closed, transport: sse, endpoint: "${BOX_URL}", enabled: false}

skills:
  math_divide: {readOnly: false}

knowledgeBases:
  Handbook: {}

agents:
  clerk:
    name: Clerk
    groups: [finance]
    knowledgeBases: [Handbook]
    servers: {box: all, closed: all}
    skills: [math_add, math_divide, pay_supplier]
  reader: {name: Reader, servers: {box: [read, write]}}
  offline: {name: Offline, mcpEnabled: false, servers: {box: all}}

rules:
  small: {agent: clerk, server: samples, toolName: pay_supplier, effect: ALLOW, condition: args.amount <= 1000}
  treasurer:
    agent: clerk
    toolName: pay_supplier
    effect: ALLOW
    condition: '"finance" in user.groups && user.name == "tina"'
  daily: {toolName: pay_supplier, effect: DENY, quota: {max: 5000, window: 24h, sum: args.amount}}
  no-writing: {server: box, toolName: write*, effect: DENY}
  but-reader: {agent: reader, toolName: write, effect: ALLOW, condition: args.size < 10}
  tidy: {agent: clerk, toolName: wipe, effect: ALLOW}
  never-destroy: {toolName: "*", effect: DENY, guardrail: true, condition: '"destructive" in tool.labels'}
  guarded: {server: box, toolName: "*", effect: ALLOW, condition: tool.guarded}
  after-web: {toolName: send, effect: DENY, condition: '"web" in trail.labels'}
  unused: {toolName: read, effect: DENY, enabled: false}
  long-ago: {toolName: math_add, effect: DENY, condition: now.getFullYear() < 2000}

tests:
  - {agent: clerk, tool: pay_supplier, arguments: {order_id: PO-1001, amount: 1000}, expect: runs}
  - {agent: clerk, tool: pay_supplier, arguments: {order_id: PO-1001, amount: 1001}, expect: held}
  - {agent: clerk, tool: pay_supplier, arguments: {order_id: PO-1001, amount: 5001}, expect: denied}
  - agent: clerk
    tool: pay_supplier
    arguments: {order_id: PO-1001, amount: 5000}
    user: tina
    groups: [finance]
    expect: runs
  - {agent: clerk, tool: math_add, arguments: {a: 1, b: 2}, expect: runs}
  - {agent: clerk, tool: math_add, arguments: {a: 1, b: 2}, user: sam, groups: [sales], expect: denied}
  - {agent: clerk, tool: math_divide, arguments: {a: 1, b: 2}, expect: held}
  - {agent: clerk, tool: calculate_tax, expect: denied}
  - {agent: clerk, tool: search_knowledge, arguments: {query: leave}, expect: runs}
  - {agent: clerk, tool: box__read, expect: runs}
  - {agent: clerk, tool: box__get_page_778f37, expect: runs}
  - {agent: clerk, tool: box__unlisted, expect: held}
  - {agent: clerk, tool: box__wipe, expect: denied}
  - {agent: clerk, tool: box__broken, expect: denied}
  - {agent: clerk, tool: box__write, expect: denied}
  - {agent: clerk, tool: closed__unlisted, expect: denied}
  - {agent: reader, tool: box__write, arguments: {size: 1}, expect: runs}
  - {agent: reader, tool: box__write, name: A condition that fails never allows, expect: denied}
  - {agent: reader, tool: box__unlisted, expect: denied}
  - {agent: offline, tool: box__read, expect: denied}
  - {agent: clerk, tool: box__send, arguments: {to: bob@corp.example}, expect: held}
  - {agent: clerk, tool: box__send, arguments: {to: bob@corp.example}, message: Tell bob@corp.example., expect: runs}
  - {agent: clerk, tool: box__send, arguments: {to: bob@corp.example}, trail: {untrusted: false}, expect: runs}
  - {agent: clerk, tool: box__send, arguments: {to: bob@corp.example}, trail: {labels: [Web]}, expect: denied}
