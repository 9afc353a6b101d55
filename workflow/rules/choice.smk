ruleorder: choose_here > choose


rule choose:
    """Have a language model score the choices of each question."""
    input:
        inputs("choose"),
    output:
        jobs.output("choose"),
    log:
        jobs.log("choose"),
    benchmark:
        jobs.benchmark("choose")
    conda:
        jobs.environment("choose")
    threads: jobs.threads("choose")
    resources:
        **asked("choose"),
    params:
        build=jobs.command("choose"),
    shell:
        "{params.build} {log:q} {resources.gpu}"


rule choose_here:
    """Ask a server, which a compute node may not reach."""
    input:
        inputs("choose"),
    output:
        jobs.output("choose"),
    log:
        jobs.log("choose"),
    wildcard_constraints:
        artefact=jobs.without_model("choose"),
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    params:
        build=jobs.command("choose"),
    shell:
        "{params.build} {log:q} 0"
