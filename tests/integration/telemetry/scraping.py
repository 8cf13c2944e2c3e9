from prometheus_client.parser import text_string_to_metric_families


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def figures(text, tenant_id):
    """Those that are not zero, by name and label values: `calls_total succeeded read_order allow`."""
    return {
        " ".join(
            [name.removeprefix("sayso_"), *(labels[key] for key in sorted(labels) if key != "tenant")]
        ): value
        for name, labels, value, *_ in samples(text)
        if labels.get("tenant") == tenant_id and value
    }
