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
  - mutate: branch create "team/draft"
    answer: { branch: team/draft, outcome: { kind: created, from: main } }
  - mutate: "query retitle($isbn: String, $title: String) { update Book set { title: $title } where isbn = $isbn }"
    params: { isbn: a, title: 'it''s "new" } $isbn' }
    branch: team/draft
    answer: { query_name: retitle, affected_nodes: 1 }
  - mutate: query withdraw() { delete Book where isbn = "b" }
    branch: team/draft
    answer: { affected_nodes: 1, affected_edges: 1 }
  - mutate: 'query stock() { insert Shelf { name: "west" } }'
  - query: branch diff "team/draft"
    rows:
      - { type: Book, id: a, op: update, after: { properties: { title: 'it''s "new" } $isbn' } } }
      - { type: Book, id: b, op: delete }
      - { type: Sits, op: delete }
  - query: branch merge "team/draft" dry run
    rows: [{ source: team/draft, target: main, outcome: merged }]
  - mutate: branch merge "team/draft" into main;
    answer: { query_name: branch merge, outcome: { merge: merged } }
  - query: branch diff "team/draft"
    rows: []
  - mutate: branch delete "team/draft"
  - query: branch list
    rows: [{ name: main }]
  - ids: [a, east, west]
