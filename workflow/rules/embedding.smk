# Convert a word-vector file into a matrix that can be memory-mapped; and make a set's distractors.
for preparing in ("vectors", "distractors"):

    rule:
        name:
            preparing
        input:
            inputs(preparing),
        output:
            jobs.output(preparing),
        log:
            jobs.log(preparing),
        conda:
            "../../envs/cpu.yaml"
        threads: jobs.threads(preparing)
        resources:
            **jobs.resources(preparing),
        params:
            build=jobs.command(preparing),
        shell:
            "{params.build} {log:q} {resources.gpu}"


rule embed:
    """Encode a set's texts, or its distractors."""
    input:
        inputs("embed"),
    output:
        jobs.output("embed"),
    log:
        jobs.log("embed"),
    benchmark:
        jobs.benchmark("embed")
    conda:
        jobs.environment("embed")
    threads: jobs.threads("embed")
    resources:
        **jobs.resources("embed"),
    params:
        build=jobs.command("embed"),
    shell:
        "{params.build} {log:q} {resources.gpu}"
