# Kato and Hidaka's comparison on the Google questions. Name your copy of the GoogleNews vectors here, or:
#   analogon run config/adaptive.yaml --config 'encoders={word2vec: {model: /path/to/vectors.bin.gz}}'
name: adaptive

encoders:
  word2vec:
    model: GoogleNews-vectors-negative300.bin.gz

solvers:
  adaptive-3: { method: adaptive, scale: 3 }
  adaptive-heldout-3: { method: adaptive-heldout, scale: 3 }

sweeps:
  - datasets: [google]
    encoders: [word2vec]
    solvers: [3cosadd, 3cosmul, adaptive, adaptive-heldout, adaptive-3, adaptive-heldout-3]
    candidates: [neither]
    case: exact
    max_vocab: 3000000 # every word is a candidate
