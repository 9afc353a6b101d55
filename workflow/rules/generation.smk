rule generate:
    """Write one shard of a generator's answers."""
    input:
        inputs("generate"),
    output:
        jobs.output("generate"),
    log:
        jobs.log("generate"),
    conda:
        "../../envs/cpu.yaml"
    threads: 16
    params:
        build=jobs.command("generate"),
    shell:
        "{params.build} {log:q}"


rule score:
    """Score a generator's stored answers."""
    input:
        inputs("score"),
    output:
        jobs.output("score"),
    log:
        jobs.log("score"),
    conda:
        "../../envs/cpu.yaml"
    threads: 1
    params:
        build=jobs.command("score"),
    shell:
        "{params.build} {log:q}"
