# A solver on one encoder's vectors; a model that writes d; the warm-up; and encoder, solver and decoder together.
for training in ("train_solver", "train_seq2seq", "train_autoencoder", "train_end_to_end"):

    rule:
        name:
            training
        input:
            inputs(training),
        output:
            jobs.output(training),
        log:
            jobs.log(training),
        benchmark:
            jobs.benchmark(training)
        conda:
            jobs.environment(training)
        threads: jobs.threads(training)
        resources:
            **asked(training),
        params:
            build=jobs.command(training),
        shell:
            "{params.build} {log:q} {resources.gpu}"
