# Read an analogy set; and download a model, a corpus or WordNet, so that later jobs need no network.
for source in ("data", "fetch"):

    rule:
        name:
            source
        input:
            inputs(source),
        output:
            jobs.output(source),
        log:
            jobs.log(source),
        localrule: True
        conda:
            "../../envs/cpu.yaml"
        params:
            build=jobs.command(source),
        shell:
            "{params.build} {log:q} 0"
