rule train_solver:
    """Train a feedforward or Abelian solver on one encoder's vectors."""
    input:
        inputs("train_solver"),
    output:
        jobs.output("train_solver"),
    log:
        jobs.log("train_solver"),
    benchmark:
        jobs.benchmark("train_solver")
    conda:
        jobs.environment("train_solver")
    threads: jobs.threads("train_solver")
    resources:
        **jobs.resources("train_solver"),
    params:
        build=jobs.command("train_solver"),
    shell:
        "{params.build} {log:q} {resources.gpu}"


rule train_seq2seq:
    """Fine-tune a model to write d from a, b and c."""
    input:
        inputs("train_seq2seq"),
    output:
        jobs.output("train_seq2seq"),
    log:
        jobs.log("train_seq2seq"),
    benchmark:
        jobs.benchmark("train_seq2seq")
    conda:
        jobs.environment("train_seq2seq")
    threads: jobs.threads("train_seq2seq")
    resources:
        **jobs.resources("train_seq2seq"),
    params:
        build=jobs.command("train_seq2seq"),
    shell:
        "{params.build} {log:q} {resources.gpu}"


rule train_autoencoder:
    """Warm up a model to decode a sentence from one vector."""
    input:
        inputs("train_autoencoder"),
    output:
        jobs.output("train_autoencoder"),
    log:
        jobs.log("train_autoencoder"),
    benchmark:
        jobs.benchmark("train_autoencoder")
    conda:
        jobs.environment("train_autoencoder")
    threads: jobs.threads("train_autoencoder")
    resources:
        **jobs.resources("train_autoencoder"),
    params:
        build=jobs.command("train_autoencoder"),
    shell:
        "{params.build} {log:q} {resources.gpu}"


rule train_end_to_end:
    """Train an encoder, a solver and a decoder together."""
    input:
        inputs("train_end_to_end"),
    output:
        jobs.output("train_end_to_end"),
    log:
        jobs.log("train_end_to_end"),
    benchmark:
        jobs.benchmark("train_end_to_end")
    conda:
        jobs.environment("train_end_to_end")
    threads: jobs.threads("train_end_to_end")
    resources:
        **jobs.resources("train_end_to_end"),
    params:
        build=jobs.command("train_end_to_end"),
    shell:
        "{params.build} {log:q} {resources.gpu}"
