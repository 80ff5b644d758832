"""`make lint` checks the layers between packages. This checks the modules within them."""

import graphlib

import grimp


def test_no_import_runs_in_a_circle():
    """Imports inside functions, and those for type checking only, count too."""
    graph = grimp.build_graph("jdococr", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 300
