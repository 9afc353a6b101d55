name: old
solvers:
  learned: { method: feedforward, training: { steps: 4, blocks: 1, validate_every: 2 } }
sweeps:
  - { datasets: [pairs.tsv], encoders: [bert, "mine:Letters"], solvers: [3cosadd], candidates: [neither, both] }
  - { datasets: [pairs.tsv], encoders: [bert], solvers: [learned], candidates: [neither], pcs: false }
  - { datasets: [pairs.tsv], generators: ["mine:writer"] }
