from vedette.record.control import ask as ask
