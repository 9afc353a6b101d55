# The default run: a few minutes on a laptop, with no data set to download.
# README.md in this folder lists every key.

# The tables and the report go to results/runs/<name>/.
name: starter

# Definitions give a model a short name, or settings. A sweep may also list a hub id or a path as it is.
encoders:
  MiniLM-L6:
    model: sentence-transformers/all-MiniLM-L6-v2
  E5-small:
    model: intfloat/e5-small-v2

generators:
  Flan-T5-Small:
    model: google/flan-t5-small

# Each sweep is a cross product.
sweeps:
  - datasets: [starter] # or sats, google, bats, msr, costra, or the path of your own file or folder
    encoders: [MiniLM-L6]
    solvers: &solvers [3cosadd, 3cosmul, calibrated, nearest-c]
    candidates: [neither, distractors, premises, both]

  - datasets: [starter]
    encoders: [E5-small]
    solvers: *solvers
    candidates: [neither, premises] # distractors are fifteen times as many texts to embed

  # Every sentence stands under every relation, so c alone cannot give the answer. Like starter, it is model-written.
  - datasets: [grid]
    encoders: [MiniLM-L6]
    solvers: *solvers
    candidates: [neither]
    pcs: false

  - datasets: [starter]
    generators: [Flan-T5-Small]
    sample: 60
