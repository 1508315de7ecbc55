// The key under which a call's options are cached. In Python it would take longer than a small
// kernel runs.
#include <string>

#include "bindings.hpp"

namespace gridwright::python {
namespace {

/// Spells out numbers, text, NumPy arrays, and tuples and lists of them. Unlike Python's equality,
/// the spelling tells 2 from 2.0, True from 1 and 0.0 from -0.0.
class key_writer {
 public:
  key_writer(nb::handle array_class, nb::handle key_of_other)
      : array_class_(array_class), key_of_other_(key_of_other) {}

  void add(nb::handle value, int depth) {
    PyObject* const object = value.ptr();
    if (value.is_none()) return put('n', 0);
    if (PyBool_Check(object)) return put('b', object == Py_True);
    if (PyFloat_CheckExact(object)) return put('f', PyFloat_AsDouble(object));
    if (std::int64_t whole = 0; PyLong_CheckExact(object) && nb::try_cast(value, whole)) {
      return put('i', whole);
    }
    if (PyTuple_CheckExact(object)) return add_items(nb::borrow<nb::tuple>(value), depth);
    if (PyList_CheckExact(object)) return add_items(nb::borrow<nb::list>(value), depth);
    if (PyUnicode_CheckExact(object) && add_text(object)) return;
    if (value.type().is(array_class_) && add_array(object)) return;
    put('o', 0);
    others_.push_back(key_of_other_(value));
  }

  [[nodiscard]] nb::object key() const {
    nb::object key = nb::bytes(bytes_.data(), bytes_.size());
    if (others_.empty()) return key;
    nb::list all;
    for (const nb::object& each : others_) all.append(each);
    all.append(key);
    return nb::tuple(all);
  }

 private:
  template <class T>
  void put(char kind, T value) {
    bytes_.append(1, kind).append(reinterpret_cast<const char*>(&value), sizeof(value));
  }

  void put_bytes(char kind, const void* data, std::size_t size) {
    put(kind, size);
    if (size > 0) bytes_.append(static_cast<const char*>(data), size);
  }

  template <class Items>
  void add_items(const Items& items, int depth) {
    if (depth > 64) throw nb::value_error("an option has lists that are nested over 64 deep");
    put('(', items.size());
    for (const nb::handle item : items) add(item, depth + 1);
  }

  bool add_text(PyObject* object) {
    Py_ssize_t size = 0;
    const char* text = PyUnicode_AsUTF8AndSize(object, &size);
    text != nullptr ? put_bytes('s', text, size) : PyErr_Clear();
    return text != nullptr;
  }

  /// Takes one in C order, of a dtype that Python's buffers can describe.
  bool add_array(PyObject* object) {
    Py_buffer buffer;
    if (PyObject_GetBuffer(object, &buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
      PyErr_Clear();
      return false;
    }
    const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> held(&buffer, PyBuffer_Release);
    put_bytes('a', buffer.format, std::char_traits<char>::length(buffer.format));
    put_bytes('a', buffer.shape, buffer.ndim * sizeof(Py_ssize_t));
    put_bytes('a', buffer.buf, buffer.len);
    return true;
  }

  nb::handle array_class_;
  nb::handle key_of_other_;
  std::string bytes_;
  std::vector<nb::object> others_;
};

}  // namespace

void define_cache_key(nb::module_& module) {
  module.def(
      "cache_key",
      [](nb::handle array_class, nb::handle key_of_other, nb::handle value) {
        key_writer writer(array_class, key_of_other);
        writer.add(value, 0);
        return writer.key();
      },
      nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace gridwright::python
