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
  - { query: branch create x, error: bad_request }
  - { query: branch merge x, error: bad_request }
  - { query: 'query q() { delete Book where isbn = "a" }', error: bad_request }
  - { query: "query q() { match { $b: Book } return { $b.isbn } }", error: bad_request }
  - { mutate: branch list, error: bad_request }
  - { mutate: branch merge x dry run, error: bad_request }
  - { mutate: branch create x, branch: main, error: bad_request }
  - { mutate: branch create x; branch create y, error: bad_request }
  - { mutate: branch merge x, error: not_found }
  - { mutate: 'query q() { insert Sits { from: "a", to: "none" } }', error: bad_request }
  - {
      mutate: 'query q() { delete Book where isbn = "a" }',
      if_commit: 01ARZ3NDEKTSV4RRFFQ69G5FAV,
      error: precondition_failed,
    }
  - { mutate: 'query q() { delete Book where isbn = "none" }', answer: { commit: null } }
  - { mutate: 'query q() as unattached branch { delete Book where isbn = "a" }', call: sketch }
  - { mutate: commit publish "<sketch>", error: unattached_cannot_publish }
  - { mutate: branch create x from commit "<sketch>", error: branch_start_refusal }
  - { mutate: 'query q() { insert Shelf { name: "west" } }', call: head }
  - { mutate: 'query q() { delete Shelf where name = "west" }', if_commit: <head> }
  - ids: ['["b","east"]', a, b, east]
