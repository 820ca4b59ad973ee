"""`python -m vedette.export.archive RECORD NODE ALERT DIR` writes DIR/evidence.zip.

The console runs this as a process of its own, so that no export can hold up a node's alerts.
"""

import os
import shutil
import sys
from pathlib import Path

from vedette.errors import InputError

if __name__ == "__main__":
    os.nice(19)
    from vedette.export.bundle import write_bundle
    from vedette.export.incident import read_incident

    record, node_id, alert_id, folder = sys.argv[1:]
    try:
        incident = read_incident(Path(record), node_id, alert_id, None, None)
        write_bundle(Path(folder, "evidence"), incident)
        shutil.make_archive(str(Path(folder, "evidence")), "zip", Path(folder, "evidence"))
    except (InputError, OSError) as error:
        sys.exit(str(error))
