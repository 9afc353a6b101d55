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
            **asked(preparing),
        params:
            build=jobs.command(preparing),
        shell:
            "{params.build} {log:q} {resources.gpu}"


ruleorder: embed_here > embed


rule embed_here:
    """Ask a server, which a compute node may not reach."""
    input:
        inputs("embed"),
    output:
        jobs.output("embed"),
    log:
        jobs.log("embed"),
    wildcard_constraints:
        artefact=jobs.without_model("embed"),
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    params:
        build=jobs.command("embed"),
    shell:
        "{params.build} {log:q} 0"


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
        **asked("embed"),
    params:
        build=jobs.command("embed"),
    shell:
        "{params.build} {log:q} {resources.gpu}"
