# The README's headline figures, each with its controls.
name: beyond

encoders:
  Multilingual-MiniLM: { model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 }

scorers:
  Relation: { model: HuggingFaceTB/SmolLM2-360M, method: relation }

generators:
  Guided: { model: "guided:HuggingFaceTB/SmolLM2-360M-Instruct" }

sweeps:
  # On ngrams, each solver shows what it reaches with no model.
  - datasets: [costra]
    encoders: [Multilingual-MiniLM, ngrams]
    solvers: [3cosadd, calibrated, same-edit, lrcos, same-edit-avg]
    candidates: [neither]
    pcs: false

  - datasets: [u2, u4, google-mc, bats-mc]
    scorers: [Relation]

  - datasets: [sats]
    generators: [Guided]
    sample: 320
    wrong_pair: true
