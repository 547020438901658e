//! Why some common kinds of data are not read, and what to do about it. Each text follows a subject such as "it".

pub const SPARSE: &str = "is a sparse matrix, which qvis does not read. Reduce it to 50 or so dense columns first, \
                      as scanpy.pp.pca and scikit-learn's TruncatedSVD do";
pub const FCS: &str = "is an FCS file, which qvis does not read. Export its compensated events as CSV or Parquet, \
                   as FlowJo, flowCore and FlowKit can";
pub const OLD_MATLAB: &str = "is a MATLAB file of a version before 7.3, which qvis does not read. Save it with \
                          save(name, '-v7.3'), or as CSV with writematrix";
pub const PICKLE: &str = "holds pickled Python objects, which cannot be read safely. Save vectors with \
                      numpy.save(path, numpy.stack(rows).astype('float32')), and labels after astype(str)";
