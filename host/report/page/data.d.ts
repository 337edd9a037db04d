// What the page gets from a server or in a report, for the type check of the scripts.

type Split = "train" | "val";
/** Null where it is missing, and text for an infinity. */
type Value = number | string | null;
/** A step and the mean up to it. The loss also has the step and the value of its peak there. */
type Point = [number, number | null, number?, number?];
/** Its place, its label, and 1 if it is flagged. */
type MapPoint = [number, number, number, number];

interface Mark {
  action: "keep" | "discard" | "relabel" | "weight" | "move" | "add" | "dismiss" | "restore";
  value: string;
}

/** A sample, or one of its instances. Its task may add keys, which the task's card.js describes. */
interface Subject {
  split: Split;
  sample: string;
  /** By which an edit finds it in other data. Empty if the run has none. */
  fingerprint: string;
  index: number;
  instance?: string;
  picture?: string;
  issue?: string;
  /** The suggested one, as edits spell it. Only a part that can be moved has it, and a proposed one has no `instance`. */
  place?: string;
  /** The edit that accepting its suggestion makes. */
  repair?: Mark;
  fields?: [string, string][];
  /** A place in `classes`, or -1. */
  label: number;
  /** The label as text, where it is not just a class. */
  value?: string;
  suggested?: number;
  predicted?: string;
  /** Its last entry in the log, the step from which that holds, and all that its edits come to. */
  edit?: { entry: number; step: number | null; marks: Mark[] };
  /** What its list is ordered by, or its similarity to another. */
  number?: Value;
  flagged?: boolean;
  /** It can go, since a copy with the same label stays. */
  is_spare?: boolean;
  discarded: boolean;
  kept: boolean;
}

interface Drawn {
  /** A click on it opens the details if it has the class "opens". */
  node: Element;
  /** Those of the subject's that are left to show, if it has drawn some. */
  fields?: [string, string][];
  /** Takes the value of a "move" or an "add". */
  showPlace?: (value: string | null) => void;
}

interface TaskCards {
  /** What takes the picture's place, if anything. With `onPlaced`, the reader may choose a place on it. */
  draw: (subject: Subject, onPlaced: ((place: string) => void) | null) => Drawn | null;
  /** A class for the grid. */
  grid?: string;
  notice?: (list: SuspectList) => string;
}

interface Suspect extends Subject {
  score: Value;
  prediction: number;
  on_map: Value[];
  /** Recorded columns, by epoch. */
  trails: Record<string, (number | null)[]>;
  /** One for each of its list's columns. */
  values: Value[];
}

interface SuspectList {
  table: string;
  kind: "samples" | "instances";
  split: Split;
  trail: string;
  score: string;
  no_verdict: string;
  is_ranked: boolean;
  has_scores: boolean;
  total: number;
  flagged: number;
  columns: string[];
  /** Those that have a history. */
  recorded: string[];
}

interface Interval {
  column: string;
  from: number | null;
  to: number | null;
}

/** docs/live.md describes it. */
interface Query {
  table: string;
  sort: string;
  lowest: boolean;
  label: number | null;
  prediction: number | null;
  state: string;
  issue: string;
  search: string;
  ranges: Interval[];
  step: number | null;
  other: number | null;
}

interface Cards {
  selection: number;
  total: number;
  repairs: number;
  cards: Suspect[];
  /** Only from a snapshot. */
  all?: Suspect[];
}

interface Surroundings {
  card: Subject;
  neighbours: Subject[];
  duplicates: Subject[];
}

type Comparison = Record<"shared" | "better" | "worse" | "classed" | "now_right" | "now_wrong", number>;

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

interface QualityList {
  photos: { card: Subject; issue: string; score: number }[];
  flagged: number;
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

interface RunState {
  is_live: boolean;
  is_paused: boolean;
  is_recorded: boolean;
  steps: number;
  epoch: number;
  lr: Value;
  commands: { entry: number; command: string; step: number | null; is_waiting?: boolean }[];
  edits: { entry: number; what: string; step: number | null }[];
}

interface Overview {
  name: string;
  config: { model?: { plugin: string } };
  classes: string[];
  label_entry: "impossible" | "one_class" | "number" | "text";
  task: string;
  /** The task's words for its lists, whether an instance can be relabelled, and the badge of each issue. */
  parts: { samples: string; instances: string; are_judged: boolean; issues: Record<string, string> };
  summary: Summary;
  state: RunState;
  /** The labels of the validation figures, in words. */
  measured_on: string;
  has_own_validation_set: boolean;
  samples: number;
  edit_entries: number;
  notes: string[];
  curves: Record<Split, { name: string; points: Point[] }[]>;
  curves_left_out: number;
  confusion: { split: Split; classes: number[]; rows: { total: number; counts: number[] }[] } | null;
  lists: SuspectList[];
  /** Only from a server. */
  versions?: { all: number; ranking: number; duplicates: number };
}

type Maps = Record<"data" | "embeddings", MapPoint[]>;

interface Snapshot {
  overview: Overview;
  maps: Maps;
  duplicates: DuplicateLists;
  quality: QualityList | null;
  cards: Record<string, Suspect[]>;
}

interface Start {
  server?: { runs: string[]; is_read_only: boolean };
  snapshot?: Snapshot;
}
