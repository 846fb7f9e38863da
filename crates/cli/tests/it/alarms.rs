//! Alarms as a person reads them.
