// What report.cpp puts into the page, for the type check of the scripts.

type Split = "train" | "val";
/** Null where it is missing, and text for an infinity. */
type Value = number | string | null;
/** A step, and a value there. */
type Point = [number, number | null];

/** A sample, or one of its instances. */
interface Subject {
  split: Split;
  sample: string;
  instance?: string;
  picture?: string;
  /** The part of the photo that the picture shows: x, y, width and height. */
  window?: number[];
  boxes?: { place: number[]; label: number; kind: "label" | "other" | "prediction" }[];
  issue?: string;
  /** As edits spell it. Only a card for one box has it, and a box that is missing has no `instance`. */
  suggested_box?: string;
  /** For a box, the edit that would put it right. */
  repair?: Mark;
  fields?: [string, string][];
  /** A place in `classes`, or -1. */
  label: number;
  /** The label as text, where it is not just a class. */
  value?: string;
  suggested?: number;
  predicted?: string;
  /** The label that accepting the suggestion would give it. */
  offer?: string;
  flagged?: boolean;
  /** It can go, since a copy with the same label stays. */
  is_spare?: boolean;
  discarded: boolean;
  kept: boolean;
}

interface Suspect extends Subject {
  score: Value;
  history: (number | null)[];
  /** One for each of its list's columns. */
  values: Value[];
}

interface ColumnEntry {
  /** A place in `suspects`. */
  card: number;
  history: (number | null)[];
}

interface SuspectList {
  kind: "samples" | "instances";
  split: Split;
  trail: string;
  score: string;
  no_verdict: string;
  total: number;
  flagged: number;
  /** The first `leading` are the most suspect. The others are there for `columns`. */
  suspects: Suspect[];
  leading: number;
  columns: { name: string; highest: ColumnEntry[]; lowest: ColumnEntry[] }[];
  columns_left_out: number;
}

interface DuplicateLists {
  cards: Subject[];
  pairs: { cards: [number, number]; score: number; leak: boolean; conflict: boolean }[];
  pair_count: number;
  leak_count: number;
  outliers: { card: number; score: number }[];
  outlier_count: number;
  impossible: string;
  notes: string[];
}

type Figures = Record<string, number | null>;
type EpochRecord = Figures & { step: number; val_labels?: { id: number } };

/** summary.json, which a run may not have written yet. */
interface Summary {
  status?: string;
  steps?: number;
  epochs?: number;
  device?: string;
  train?: Figures;
  val?: Figures;
  val_by_class?: (Figures & { class: string })[];
  history?: EpochRecord[];
  optimizations?: Record<string, string>;
  cost?: { steps: number; training_seconds: number; seconds: Record<string, number> };
}

interface ReportData {
  name: string;
  model: string;
  classes: string[];
  label_entry: "impossible" | "one_class" | "number" | "text";
  has_boxes: boolean;
  summary: Summary;
  /** The labels of the validation figures, in words. */
  measured_on: string;
  has_own_validation_set: boolean;
  samples: number;
  edit_entries: number;
  notes: string[];
  loss: Point[];
  accuracy: Point[];
  metrics: { curves: { name: string; points: Point[] }[]; total: number };
  confusion: { split: Split; classes: number[]; rows: { total: number; counts: number[] }[] } | null;
  /** Variability and confidence in thousandths, the label, and 1 if it is flagged. */
  map: [number, number, number, number][];
  lists: SuspectList[];
  duplicates: DuplicateLists;
}
