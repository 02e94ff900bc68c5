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
  - mutate: 'query start() { update Book set { copies: 1 } where isbn = "a" }'
    call: start
  - mutate: 'query churn() { update Book set { copies: 2 } where copies = 1  insert Book { isbn: "passing" }  insert Book { isbn: "new" } }'
  - mutate: query clear() { delete Book where isbn in ["passing", "b"]  delete Shelf where name starts_with "e" }
    answer: { affected_nodes: 3, affected_edges: 1 }
  - mutate: |
      query back() {
        update Book set { copies: 1 } where copies > 1
        insert Shelf { name: "east" }
        insert Book { isbn: "b" }
        insert Sits { from: "b", to: "east" }
        update Book set { title: "Later" } where title is null
      }
    answer: { affected_nodes: 4, affected_edges: 1 }
  - query: branch diff "<start>" to main
    rows:
      - { id: b, op: update, before: { properties: { title: Bestiary } }, after: { properties: { title: Later } } }
      - { id: new, op: insert, after: { properties: { title: Later } } }
