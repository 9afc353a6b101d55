# The reference for word analogies. Python 3.14 is the latest that gensim is built for.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - gensim>=4.4
