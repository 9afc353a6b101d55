# `calibrated` and `reranked` among distractors, with their ablations, as in docs/better-solvers.md.
name: reranked

encoders:
  RoBERTa: { model: FacebookAI/roberta-base }
  MiniLM-L6: { model: sentence-transformers/all-MiniLM-L6-v2 }

# With `offset: false`, a method gets the same help but ignores the step from a to b.
solvers:
  calibrated-control: { method: calibrated, offset: false }
  reranked-control: { method: reranked, offset: false }
  unread: { method: reranked, fluency: false }
  unread-control: { method: reranked, fluency: false, offset: false }

sweeps:
  - datasets: [sats]
    encoders: [RoBERTa, MiniLM-L6]
    solvers: &all [3cosadd, nearest-c, calibrated, calibrated-control, unread, unread-control, reranked, reranked-control]
    pcs: false

  - datasets: [starter]
    encoders: [MiniLM-L6]
    solvers: *all
    pcs: false
