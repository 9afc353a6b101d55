# Retrieval on SATS with encoders that a laptop can run. The distractors are most of its cost.
name: sats

encoders:
  BERT: { model: google-bert/bert-base-uncased }
  RoBERTa: { model: FacebookAI/roberta-base }
  MPNet: { model: sentence-transformers/all-mpnet-base-v2 }
  MiniLM-L6: { model: sentence-transformers/all-MiniLM-L6-v2 }

sweeps:
  - datasets: [sats]
    encoders: [RoBERTa, MiniLM-L6]
    solvers: &solvers [3cosadd, 3cosmul, pairdistance, 3cosavg, nearest-c, adaptive, adaptive-heldout, calibrated]

  - datasets: [sats]
    encoders: [BERT, MPNet]
    solvers: *solvers
    candidates: [neither, premises]
