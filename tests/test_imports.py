"""No modules import one another in a circle, not even inside a function."""

from graphlib import TopologicalSorter

import grimp


def test_the_modules_can_be_put_in_order():
    graph = grimp.build_graph(
        "minmc_xl", "minmc_training", cache_dir=None, exclude_type_checking_imports=True
    )
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # a circle raises, with its modules
    assert order.index("minmc_xl.tables.vocabulary") < order.index("minmc_xl.cli.price")
