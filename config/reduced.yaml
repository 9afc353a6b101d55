# Every trained T5 model of the paper, cut down to Flan-T5 Small and a few minutes of one core each.
# The tables mark these rows as reduced: they show that training works, not what the paper's runs reach.
# The warm-up reads two books: python -m nltk.downloader gutenberg
name: reduced

trained:
  Seq2Seq:
    task: seq2seq
    <<: &short
      model: google/flan-t5-small
      steps: 40
      batch_size: 16
      validate_every: 20
      validation_sample: 64

  E2E-3CosAdd: &end-to-end
    <<: *short
    task: end-to-end
    solver: 3cosadd
    steps: 20
    validate_every: 10
    validation_sample: 32
    max_new_tokens: 64
    warmup:
      corpora:
        - ~/nltk_data/corpora/gutenberg/bryant-stories.txt
        - ~/nltk_data/corpora/gutenberg/chesterton-thursday.txt
      max_tokens: 48
      steps: 60
      batch_size: 24
      learning_rate: 3.0e-4
      validate_every: 20
      validation_sample: 64
  E2E-Feedforward: { <<: *end-to-end, solver: feedforward }
  E2E-Abelian: { <<: *end-to-end, solver: abelian }

sweeps:
  - datasets: [sats]
    generators: [Seq2Seq, E2E-3CosAdd, E2E-Feedforward, E2E-Abelian]
    sample: 128

  - datasets: [sats]
    encoders: [E2E-3CosAdd, E2E-Feedforward, E2E-Abelian]
    candidates: [neither, premises]
