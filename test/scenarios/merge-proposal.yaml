schema: |
  node Book { isbn: String @key  title: String?  copies: I64? }
  node Shelf { name: String @key }
  edge Sits: Book -> Shelf { @key(@src, @dst) }
seed:
  - { type: Book, data: { isbn: a, title: Atlas } }
  - { type: Book, data: { isbn: b, title: Bestiary } }
  - { type: Shelf, data: { name: east } }
  - { edge: Sits, from: b, to: east }
steps:
  - mutate: branch create draft
  - mutate: 'query add() { insert Book { isbn: "c" } }'
    branch: draft
  - mutate: branch merge draft into main as commit
    answer: { commit: { kind: unpublished, published: false } }
    call: reviewed
  - mutate: 'query rival() as commit { insert Book { isbn: "r" } }'
    call: rival
  - mutate: 'query more() { insert Book { isbn: "unreviewed" } }'
    branch: draft
  - query: branch diff main to "<reviewed>"
    rows: [{ id: c, op: insert }]
  - ids: ['["b","east"]', a, b, east]
  - mutate: commit publish "<reviewed>"
    answer: { commit: { graph_commit_id: <reviewed>, kind: published } }
  - mutate: commit publish "<reviewed>"
  - mutate: commit publish "<rival>"
    error: precondition_failed
  - query: branch diff main to "<rival>"
    error: not_found
  - mutate: commit drop "<reviewed>"
    error: conflict
  - ids: ['["b","east"]', a, b, c, east]
