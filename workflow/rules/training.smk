rule train_solver:
    """Train a feedforward or Abelian solver on one encoder's vectors."""
    input:
        inputs("train_solver"),
    output:
        jobs.output("train_solver"),
    log:
        jobs.log("train_solver"),
    conda:
        "../../envs/cpu.yaml"
    threads: 16
    params:
        build=jobs.command("train_solver"),
    shell:
        "{params.build} {log:q}"


rule train_seq2seq:
    """Fine-tune a model to write d from a, b and c."""
    input:
        inputs("train_seq2seq"),
    output:
        jobs.output("train_seq2seq"),
    log:
        jobs.log("train_seq2seq"),
    conda:
        "../../envs/cpu.yaml"
    threads: 16
    params:
        build=jobs.command("train_seq2seq"),
    shell:
        "{params.build} {log:q}"


rule train_autoencoder:
    """Warm up a model to decode a sentence from one vector."""
    input:
        inputs("train_autoencoder"),
    output:
        jobs.output("train_autoencoder"),
    log:
        jobs.log("train_autoencoder"),
    conda:
        "../../envs/cpu.yaml"
    threads: 16
    params:
        build=jobs.command("train_autoencoder"),
    shell:
        "{params.build} {log:q}"


rule train_end_to_end:
    """Train an encoder, a solver and a decoder together."""
    input:
        inputs("train_end_to_end"),
    output:
        jobs.output("train_end_to_end"),
    log:
        jobs.log("train_end_to_end"),
    conda:
        "../../envs/cpu.yaml"
    threads: 16
    params:
        build=jobs.command("train_end_to_end"),
    shell:
        "{params.build} {log:q}"
