from vedette.record.store import FILE_NAME as FILE_NAME
