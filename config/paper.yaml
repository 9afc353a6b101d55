# The SATS paper's Tables 2, 4 and 5, at its full settings. This needs a GPU cluster: see docs/cluster.md.
name: paper

# A job that finds no GPU fails, and generation runs in bfloat16.
device: cuda

encoders:
  Flan-T5: { model: google/flan-t5-base }
  BERT: { model: google-bert/bert-base-uncased }
  RoBERTa: { model: FacebookAI/roberta-base }
  # The DeBERTas are published as pickles, which load only when they are trusted.
  DeBERTa: { model: microsoft/deberta-base, trusted: true }
  DeBERTa-V3: { model: microsoft/deberta-v3-base, trusted: true }
  SBERT: { model: sentence-transformers/all-mpnet-base-v2 }
  # cc.en.300.bin, 7 GB. It needs the fasttext extra.
  FastText: { model: facebook/fasttext-en-vectors, file: model.bin }

distractors:
  neighbours: FastText

trained:
  Seq2Seq-Base: { task: seq2seq, model: google/flan-t5-base }
  Seq2Seq-Large: { task: seq2seq, model: google/flan-t5-large, learning_rate: 1.0e-5 }
  E2E-3CosAdd: { task: end-to-end, model: google/flan-t5-base, solver: 3cosadd }
  E2E-FF: { task: end-to-end, model: google/flan-t5-base, solver: feedforward }
  E2E-Abelian: { task: end-to-end, model: google/flan-t5-base, solver: abelian }

generators:
  Prompted-Base: { <<: &paper { prompt: paper, greedy: false, max_new_tokens: 200 }, model: google/flan-t5-base, shards: 2 }
  Prompted-Large: { <<: *paper, model: google/flan-t5-large, shards: 4 }
  Prompted-XL: { <<: *paper, model: google/flan-t5-xl, shards: 8 }
  # XXL's weights take 22 GB. Here each of 16 jobs holds them on one GPU, of 40 GB or more.
  Prompted-XXL: { <<: *paper, model: google/flan-t5-xxl, shards: 16 }
  # On smaller GPUs, use one of these lines in its place. With the layers spread over two GPUs:
  # Prompted-XXL: { <<: *paper, model: google/flan-t5-xxl, shards: 16, placement: device_map, gpus: 2 }
  # With one GPU, and the rest offloaded to the host:
  # Prompted-XXL: { <<: *paper, model: google/flan-t5-xxl, shards: 16, placement: device_map, max_memory: { gpu: 12GiB, cpu: 32GiB } }
  # With the weights split among four DeepSpeed ranks, which needs the deepspeed extra:
  # Prompted-XXL: { <<: *paper, model: google/flan-t5-xxl, shards: 4, placement: deepspeed, gpus: 4 }

sweeps:
  # Tables 2 and 4. Each encoder also gets its PCS, and each solver all four candidate sets.
  - datasets: [sats]
    encoders: [Flan-T5, BERT, RoBERTa, DeBERTa, DeBERTa-V3, SBERT, FastText]
    solvers: [3cosadd, feedforward, abelian, nearest-c]

  # An end-to-end model retrieves with the solver that it was trained with.
  - datasets: [sats]
    encoders: [E2E-3CosAdd, E2E-FF, E2E-Abelian]
    generators: [E2E-3CosAdd, E2E-FF, E2E-Abelian]

  # Table 5, with the end-to-end models above.
  - datasets: [sats]
    generators: [Seq2Seq-Base, Seq2Seq-Large, Prompted-Base, Prompted-Large, Prompted-XL, Prompted-XXL]

  # The paper's baseline row is copy-c over all relations.
  - datasets: [sats]
    split: all
    generators: [copy-c]
