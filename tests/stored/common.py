import io
import pickle


def names_in(data):
    """Every (module, name) that loading a pickle looks up."""
    found = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            found.add((module, name))
            return super().find_class(module, name)

    Recorder(io.BytesIO(data)).load()
    return found


def reopened(result, protocol=None):
    return pickle.loads(pickle.dumps(result, protocol))
