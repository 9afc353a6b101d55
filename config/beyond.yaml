# `calibrated`, `reranked` and `guided:` with their controls, as in docs/better-solvers.md.
name: beyond

encoders:
  RoBERTa: { model: FacebookAI/roberta-base }
  MiniLM-L6: { model: sentence-transformers/all-MiniLM-L6-v2 }

# With `offset: false`, a method gets the same help but ignores the step from a to b.
solvers:
  calibrated-control: { method: calibrated, offset: false }
  reranked-control: { method: reranked, offset: false }
  unread: { method: reranked, fluency: false }
  unread-control: { method: reranked, fluency: false, offset: false }

generators:
  Guided: { model: "guided:HuggingFaceTB/SmolLM2-135M-Instruct" }

sweeps:
  - datasets: [sats]
    encoders: [RoBERTa, MiniLM-L6]
    solvers: &all [3cosadd, nearest-c, calibrated, calibrated-control, unread, unread-control, reranked, reranked-control]
    pcs: false

  - datasets: [starter]
    encoders: [MiniLM-L6]
    solvers: *all
    pcs: false

  - datasets: [sats]
    generators: [Guided]
    sample: 1600

  - datasets: [starter]
    generators: [Guided]
    sample: 240
